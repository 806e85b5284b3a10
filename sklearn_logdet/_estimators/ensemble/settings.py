"""The numbers that shape what the self-tuning estimators predict.

Parts that other estimators use too, such as descriptors and calibration, keep their own.
Those without a derivation were chosen on the tasks of docs/accuracy.md.
"""

# The inner folds

N_FOLDS = 5  # Each fold still learns from four fifths of the samples.

# Standardising signals

REACH_OF_LEVELS = 4  # Times the farthest in training. A level beyond is an amplifier's offset.
REACH_OF_DOMAINS = 1e4  # In standard deviations, by which a new domain's level may differ.
FARTHEST_LEVEL = 1e5  # In standard deviations. Descriptors square it, and rounding sets in.
SHORTEST_QUERY = 0.5  # Of the shortest training trial. Calibration holds no further.

# Which views suit the signals

ONE_LENGTH = 0.8  # If more of the trials have one length, time counts from their start.
OUTLINE_COSINES = 8  # Enough for the outline of a gesture.
TIMES_CHANCE = 2  # The variance of that outline which the targets explain, if they go with it.
N_WINDOWS = 3  # Before, during and after.
TIMES_FOR_A_WINDOW = 5  # Fewer time samples give no covariance worth the name.
TIMES_FOR_A_BAND = 6  # As for a window. Delays and envelopes need as many.
FEW_BANDS = 6  # About one for each rhythm of the EEG.
# Narrow bands of many channels cost much, and hold little unless the trials are long. For each
# number of bands: the most channels, unless each of them has so many time samples.
MANY_BANDS = {24: (32, 12), 64: (16, 64)}
ROWS_OF_DELAYS, MOST_DELAYS = 96, 12  # The time of a pair grows with the cube of the rows.
ROWS_OF_ENVELOPES, MOST_WIDTHS = 64, 8  # The same.
NARROWEST_ENVELOPE = 3  # The least moving average that is centred.
LONGEST_LAG = 1 / 4  # Of a trial, for delays and widths. It leaves most of the trial to compare.

# Fitting a view

TRIALS_FOR_A_DESCRIPTOR = 32  # It learns only typical variances and a mean spectrum.
TRIALS_FOR_A_CENTRE = 300  # Of trials of unequal length. Their mean errs far less than one does.
TRIALS_FOR_A_WHITENING = 200  # With hundreds of cosines each, they settle it.
ALIGNMENT_TOL = 0.01  # A domain's centroid has a larger sampling error.
TANGENT_TOL = 0.3  # Any reference within the cloud of samples gives nearly the same vectors.

# The waveform

TIMES_LOUD, LOUD_QUANTILE = 2, 0.9  # A trial is scaled down to twice the energy of the loud ones.
WHITENING_ROUNDS = 4  # Each uncovers more of an artefact that the whitening had hidden.
WHITENING_RIDGE = 1e-3  # Of the mean variance. It keeps a null direction from being blown up.
ALIGNMENT_RIDGE = 0.01  # The same for a single trial's second moments.
SMOOTHED_COSINES = 3  # A sinusoid falls on neighbouring cosines, as its phase has it.
FLOOR_OF_MEDIAN, FLOOR_OF_MEAN = 1e-2, 1e-3  # Of the power. They keep down what a filter removed.
MOST_COSINES, MOST_SOURCES = 512, 12  # Those in which the targets show most. More only cost time.
SOFT_EXPONENT, SHARP_EXPONENT = 1.0, 2.5  # For a response in many or in few of those.

# The members

# Gamma times the typical divergence. Numbers, unlike classes, may lie beyond the training data, and
# are often linear in the logarithms.
GAMMA_OF_CLASSES, GAMMA_OF_NUMBERS, NEARLY_LINEAR = 0.3, 0.1, 0.01
FEW_LANDMARKS, MOST_LANDMARKS = 800, 2000  # Enough for a linear rule and some curvature.
EXACT_UP_TO = 1.5  # Times the landmarks. Up to there, all samples cost no more.
# Emphasis is a soft selection: nothing is cut off, so a wrong guess from few trials costs little.
NOISE_EXPONENT, EFFECT_EXPONENT = -0.125, 0.2  # Of a source's scatter within and between targets.
BLOCK_EXPONENT = 2.5  # A block counts by this power of the share of it that the targets explain.
LEAST_EIGENVALUE = 1e-6  # Of the largest, before such a power is taken.
SHAPE_AGAINST_SCALE = 0.4  # Without the logarithm, the shape's entries have the longer tails.

# The stack

SCREENED_BY_ROOT = 10  # Times the root of the samples, so that all their pairs take linear time.
FEWEST_SCREENED, MOST_SCREENED = 150, 1000  # Enough to rank the views.
FITTED_IN_FULL = 2  # Views overlap so much that a third adds nothing but time.
# The pull towards the first guess is as strong as this many samples. Successive numbers tend to
# have like errors, so they say less than their count suggests.
PULL_OF_CLASSES, PULL_OF_NUMBERS = 20, 100
LEAST_CORRELATION = 1e-3  # In that guess, so that it exists where no model is better than chance.
LEAST_SHARE = 0.01  # Of the weights. A model with less is not worth its time at prediction.
MOST_HALVED = 500  # Trials by whose halves the views are judged, if none can be held out.
CONVINCING = 3  # Standard errors above chance, for the best of those views to serve alone.

# A target domain

SMALL_DOMAIN = 2 / 3  # Of the next one's trials. A smaller one is a calibration of the target.
TRIALS_FOR_HALF = 30  # With this many of its own, its model counts as much as the others'.

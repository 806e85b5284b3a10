"""Each public call beside its peer. A case is (name, ours, peer's name, peer, check).

`check(ours, theirs)` asserts that both computed the same thing. Where the two libraries fit
different models, it asserts that they nearly agree on data with a clear answer.
"""

import sklearn_logdet

project = "sklearn_logdet"
release = sklearn_logdet.__version__
author = copyright = "The sklearn_logdet developers"

extensions = ["myst_parser", "numpydoc", "sphinx.ext.autosummary", "sphinx_gallery.gen_gallery"]
exclude_patterns = ["_build", "_templates"]
templates_path = ["_templates"]
autodoc_typehints = "none"
default_role = "py:obj"
myst_heading_anchors = 2
numpydoc_show_class_members = False
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "download_all_examples": False,
    "within_subsection_order": "FileNameSortKey",
    "capture_repr": (),
}

html_theme = "pydata_sphinx_theme"
html_title = project
html_show_sourcelink = False
html_theme_options = {"navigation_with_keys": False}


def setup(app):
    # Inherited docstrings link to scikit-learn's manual, which a build without a network lacks.
    def as_plain_text(app, env, node, text):
        return text if node.get("refdomain") == "std" else None

    app.connect("missing-reference", as_plain_text)

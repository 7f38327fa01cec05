"""The manual as a site: `sphinx-build docs site`."""

project = "sst-napari"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_title, html_show_copyright = "furo", project, False
myst_heading_anchors = 3
default_role = "literal"
autodoc_default_options = {"member-order": "bysource", "exclude-members": "model_config"}
autodoc_typehints, autodoc_preserve_defaults = "none", True
toc_object_entries_show_parents = "hide"
napoleon_use_ivar = True

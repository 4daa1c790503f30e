"""The site is built from the clone's root, so that the pages' links work there as they do here."""

from importlib.metadata import version as installed_version

project = "gpumod"
release = installed_version("gpumod-cluster")

root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md", "benchmarks/*.md"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

myst_heading_anchors = 3
default_role = "code"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_ivar = True

html_theme = "furo"
html_show_copyright = False

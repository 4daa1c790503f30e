"""How right the default answers are, beside scikit-learn, Leiden and Infomap."""

"""Whether the model has the right form: curvature, unequal variance, patterns in row order, collinearity."""

from leverfit.diagnose.form.result import Form, check_form, form_of

__all__ = ["Form", "check_form", "form_of"]

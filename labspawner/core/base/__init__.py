"""Values with no domain: text, resources, amounts, names, fields and refusals."""

"""The drawings of a case, shared by the Review page and the report."""

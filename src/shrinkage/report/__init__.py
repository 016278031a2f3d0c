"""Results as people see them: in a terminal, in a notebook and as figures."""

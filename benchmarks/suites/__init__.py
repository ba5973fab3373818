"""One module per suite. Each defines ``run_suite(settings)``, which prints Markdown tables."""

"""What EvalBook calls: bindings and model connections, with their concurrency limits and budgets."""

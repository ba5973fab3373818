"""Window functions, which a query plan cannot express."""

"""Writing labels, tables and graphs, so that a failure leaves earlier files as they were."""

"""What people read: the HTML report and the table of results. Nothing here imports JAX."""

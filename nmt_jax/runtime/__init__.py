"""JAX set-up, the backend profile, sharding and distributed start-up."""

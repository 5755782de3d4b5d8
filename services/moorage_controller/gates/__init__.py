"""The controller's part in placement through gates. Only `pinning` needs Redis, or the lease."""

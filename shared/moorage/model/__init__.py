"""The cluster as policies see it: small frozen values, and the indexes over them."""

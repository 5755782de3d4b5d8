"""Job admission, queue overuse, victim protection, and the ends of Volcano's cycles."""

"""Users' text, made safe to show on a terminal."""


def printable(text: str) -> str:
    """Write each control character as its escape, so that it cannot steer a terminal or start a line."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)

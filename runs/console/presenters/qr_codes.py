"""A QR code inside the page, so that what it holds is in no address and no access log."""

from django.utils.safestring import mark_safe


def qr_code(text: str) -> str:
    """Black on white in either colour scheme: not every app reads an inverted one."""
    import segno  # Slow to import.

    picture = segno.make_qr(text).svg_inline(scale=4, light="#fff", omitsize=True)
    return mark_safe(picture)  # noqa: S308 - it is made of coordinates alone

"""The installation's secret keys, none of which is in the database."""

from django.conf import settings

from ledger.common.settings import conf

Key = str | bytes


def current() -> Key:
    """The key for whatever is stored from now on."""
    key: Key = conf.field_key or settings.SECRET_KEY
    return key


def is_made_up() -> bool:
    """Whether nobody gave the current key, so that it is known only to one data folder."""
    return current() == getattr(settings, "DATA_FOLDER_KEY", None)


def known() -> list[Key]:
    """Every key under which something may have been stored, the current one first."""
    earlier = (*conf.field_key_fallbacks, *settings.SECRET_KEY_FALLBACKS)
    return list(dict.fromkeys((current(), settings.SECRET_KEY, *earlier)))

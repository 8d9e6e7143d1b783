"""The release of the classic codec whose names this package has."""


def get_codec_version() -> str:
    """The release number."""
    return "2.02"


def get_svn_codec_version() -> str:
    """The Subversion revision of that release."""
    return "738"

"""The release of the classic codec whose names this package has."""


def get_codec_version() -> str:
    return "2.02"


def get_svn_codec_version() -> str:
    return "738"

"""Every failure that a user can cause or meet."""


class TwodoorsError(Exception):
    """A failure with a stable `code`, and a `detail` that names the cause and the remedy."""

    status = 500

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return self.detail


class MalformedError(TwodoorsError):
    """The body is not JSON."""

    status = 400


class UnauthorizedError(TwodoorsError):
    """The key is missing or wrong."""

    status = 401


class ForbiddenError(TwodoorsError):
    """The caller is not trusted to do this."""

    status = 403


class NotFoundError(TwodoorsError):
    """What the request names does not exist."""

    status = 404


class ConflictError(TwodoorsError):
    """The request contradicts what is stored."""

    status = 409


class TooLargeError(TwodoorsError):
    """The body is over the limit."""

    status = 413


class InvalidError(TwodoorsError):
    """A field is unknown, missing or out of range."""

    status = 422


class ThrottledError(TwodoorsError):
    """The caller has sent too many requests."""

    status = 429


class UnavailableError(TwodoorsError):
    """The database is out of reach or the queue is full. Try again."""

    status = 503

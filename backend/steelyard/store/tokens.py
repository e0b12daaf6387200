"""Access tokens. Only their hashes are stored."""

import hashlib
import re
import secrets
from datetime import UTC, datetime

from steelyard.domain.access import Role, Token
from steelyard.domain.errors import NotFoundError, UsageError
from steelyard.store.connection import Store

_NAME = re.compile(r"\w[\w.@+-]{0,63}")


def tokens_key(store: Store) -> str:
    return store.key("tokens")


def new_secret() -> str:
    return f"sty_{secrets.token_urlsafe(32)}"


def digest_of(secret: str) -> str:
    # A secret has 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()


def create_token(store: Store, person: str, role: Role) -> str:
    """Returns the secret, which cannot be read again."""
    if not _NAME.fullmatch(person):
        raise UsageError("A token's name has up to 64 letters, digits and . @ + - _ in it.")
    if any(token.person == person for token in list_tokens(store)):
        raise UsageError(f"{person} has a token. Run `steelyard token revoke {person}` first.")
    secret = new_secret()
    token = Token(person=person, role=role, created_at=datetime.now(UTC))
    store.redis.hset(tokens_key(store), digest_of(secret), token.model_dump_json())
    return secret


def list_tokens(store: Store) -> list[Token]:
    return sorted(_by_digest(store).values(), key=lambda token: token.person)


def revoke_token(store: Store, person: str) -> None:
    digests = [digest for digest, token in _by_digest(store).items() if token.person == person]
    if not digests:
        raise NotFoundError(f"No token is named {person}. `steelyard token list` names them.")
    store.redis.hdel(tokens_key(store), *digests)


def _by_digest(store: Store) -> dict[str, Token]:
    stored = store.redis.hgetall(tokens_key(store))
    return {str(digest): Token.model_validate_json(text) for digest, text in stored.items()}

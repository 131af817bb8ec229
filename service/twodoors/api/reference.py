"""The OpenAPI document, and a page for it that needs no network."""

from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import APIRouter, Body, FastAPI
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.openapi.utils import get_openapi
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

from twodoors.api.guard import ANYONE, PUBLIC, ROLES, allow, guarded_router
from twodoors.api.parameters import Key
from twodoors.api.problems import MEDIA_TYPE
from twodoors.api.public import Endpoint

_DESCRIPTION = (
    "A/B tests and recommendations that learn while they run. To try it, press **Authorize** and paste your "
    "admin key, then run **POST /experiments**, **/choose** and **/reward** with their examples."
)
_SCHEMES = {
    "bearer": {"type": "http", "scheme": "bearer"},
    "header": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
}


def add_reference(app: FastAPI, endpoints: Sequence[Endpoint]) -> None:
    router = guarded_router("Reference")

    @cache
    def document() -> dict[str, Any]:
        return _document(app, endpoints)

    @router.get("/openapi.json", include_in_schema=False, openapi_extra=PUBLIC)
    async def openapi() -> dict[str, Any]:
        return document()

    @router.get("/docs", include_in_schema=False, openapi_extra=PUBLIC)
    async def docs() -> HTMLResponse:
        # Every address is relative, so that the page works under a path prefix.
        return get_swagger_ui_html(
            openapi_url="openapi.json",
            title="twodoors API",
            swagger_js_url="docs/swagger-ui-bundle.js",
            swagger_css_url="docs/swagger-ui.css",
            swagger_favicon_url="data:,",
            swagger_ui_parameters={
                "validatorUrl": None,
                "tryItOutEnabled": True,
                "defaultModelsExpandDepth": 0,
            },
        )

    app.include_router(router)
    app.mount("/docs", StaticFiles(packages=[("fastapi_offline", "static")]))


def _document(app: FastAPI, endpoints: Sequence[Endpoint]) -> dict[str, Any]:
    described = APIRouter()
    for endpoint in endpoints:
        _describe(described, endpoint)
    document = get_openapi(
        title="twodoors",
        version=version("twodoors"),
        description=_DESCRIPTION,
        routes=[*described.routes, *app.routes],
        servers=[{"url": "."}],
        separate_input_output_schemas=False,
    )
    components = document["components"]
    components["securitySchemes"] = _SCHEMES
    for unused in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(unused, None)
    for operations in document["paths"].values():
        for operation in operations.values():
            _complete(operation)
    return document


def _describe(router: APIRouter, endpoint: Endpoint) -> None:
    """Give FastAPI the signature of a route that the gateway serves."""

    def plain(body: Any) -> None: ...

    def with_key(key: Key, body: Any) -> None: ...

    signature = with_key if "{key}" in endpoint.path else plain
    signature.__annotations__["body"] = Annotated[endpoint.request, Body(examples=[endpoint.example])]
    router.post(
        endpoint.path,
        name=endpoint.summary,
        summary=endpoint.summary,
        tags=["OpenFeature" if endpoint.path.startswith("/ofrep") else "Traffic"],
        response_model=endpoint.response,
        responses={"default": {"model": endpoint.refusal}},
        openapi_extra=PUBLIC,
    )(signature)


def _complete(operation: dict[str, Any]) -> None:
    """Add who may call an operation, and how it fails."""
    roles = operation.setdefault(ROLES, allow()[ROLES])
    operation["security"] = [{name: []} for name in _SCHEMES] + ([{}] if ANYONE in roles else [])
    responses = operation["responses"]
    responses.pop("422", None)
    if "OpenFeature" not in operation["tags"]:
        schema = {"$ref": "#/components/schemas/Problem"}
        responses["default"] = {"content": {MEDIA_TYPE: {"schema": schema}}}
    responses["default"]["description"] = "The request was refused, or the database is out of reach."

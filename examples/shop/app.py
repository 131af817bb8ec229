"""A server-rendered shop with an A/B test on its buy button and a shelf of recommendations."""

import asyncio
import hmac
import json
import logging
import os
import re
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from importlib.resources import files
from pathlib import Path
from urllib.parse import parse_qs, quote, unquote

from fastapi import APIRouter, FastAPI, HTTPException, Request, Response
from fastapi.responses import FileResponse, PlainTextResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from fastapi.templating import Jinja2Templates

from examples.shop import payments
from examples.shop.catalog import PRODUCTS, Product
from twodoors import AsyncClient, TwodoorsError

# The browser client reads the same cookie, so it and the server speak of one visitor.
VISITOR = "twodoors_id"
SHOPPER = "shopper"
BUTTONS = ("control", "green")
YEAR = 365 * 86400

_HERE = Path(__file__).parent
_templates = Jinja2Templates(_HERE / "templates")
_log = logging.getLogger("shop")
pages = APIRouter()


@pages.get("/")
async def home(request: Request) -> Response:
    return _render(request, "home.html")


@pages.get("/products/{key}")
async def product_page(request: Request, key: str) -> Response:
    product, doors = _product(key), _doors(request)
    others = [other for other in PRODUCTS if other != key]
    user_agent = request.headers.get("user-agent")
    preview = request.query_params.get("twodoors.buy-button")
    button, shelf = await asyncio.gather(
        doors.choose(
            "buy-button",
            request.state.visitor,
            default={"key": "control", "payload": {"label": "Buy", "style": "plain"}},
            user_agent=user_agent,
            force=preview if preview in BUTTONS else None,
            # A prefetched page may never be shown. If it is, its script confirms that.
            defer="prefetch" in request.headers.get("sec-purpose", ""),
        ),
        # Below the fold, so it counts only once it has been scrolled to.
        doors.choose(
            "shelf",
            request.state.visitor,
            default=others,
            user_agent=user_agent,
            count=3,
            eligible=others,
            defer=True,
        ),
    )
    return _render(request, "product.html", key=key, product=product, button=button, shelf=shelf["items"])


@pages.post("/products/{key}/buy")
async def buy(request: Request, key: str) -> Response:
    # The webhook arrives without the visitor's cookies, so the id travels with the payment.
    await payments.charge(
        request.app, secrets.token_hex(8), _product(key).price, {"visitor": request.state.visitor}
    )
    return RedirectResponse("/thanks", 303)


@pages.get("/thanks")
async def thanks(request: Request) -> Response:
    return _render(request, "thanks.html")


@pages.post("/webhooks/payment")
async def payment_webhook(request: Request) -> Response:
    body = await request.body()
    if not hmac.compare_digest(
        request.headers.get("signature", "").encode(), payments.signature(body).encode()
    ):
        raise HTTPException(401, "The signature is wrong.")
    payment = json.loads(body)
    # In an outage this raises, the provider gets a 503 and delivers again, and the event id counts it once.
    await _doors(request).reward(
        unit_id=payment["metadata"]["visitor"],
        goal="purchase",
        reward=payment["amount"],
        event_id=payment["order_id"],
    )
    return Response(status_code=204)


@pages.post("/sign-in")
async def sign_in(request: Request) -> Response:
    """Anyone may be anyone here. A real shop checks a password first."""
    name = parse_qs((await request.body()).decode()).get("name", [""])[0].strip()[:50]
    response = RedirectResponse("/", 303)
    if name and SHOPPER not in request.cookies:
        response.set_cookie(SHOPPER, quote(name), YEAR, httponly=True)
        # The cookie stays, so this device keeps its arm. The link carries that arm to the next device.
        try:
            await _doors(request).link(request.state.visitor, f"account:{name}", timeout=1)
        except TwodoorsError as error:
            _log.warning("Signed in without linking. %s", error)
    return response


@pages.post("/sign-out")
async def sign_out() -> Response:
    response = RedirectResponse("/", 303)
    response.delete_cookie(SHOPPER)
    # Or the next person to sign in here would be linked to this one.
    response.delete_cookie(VISITOR)
    return response


@pages.get("/twodoors.js")
async def browser_client() -> Response:
    """From the shop's own origin, so that no page waits for the service."""
    script = files("twodoors.client") / "twodoors.js"
    return FileResponse(str(script), headers={"cache-control": "public, max-age=3600"})


async def _know_the_visitor(request: Request, respond: Callable[[Request], Awaitable[Response]]) -> Response:
    """Give a first visit its id before anything is rendered, and keep each page out of shared caches."""
    known = request.cookies.get(VISITOR, "")
    request.state.visitor = known if re.fullmatch(r"[\w-]{16,64}", known, re.ASCII) else secrets.token_hex(16)
    response = await respond(request)
    if response.headers.get("content-type", "").startswith("text/html") or request.method == "POST":
        response.headers["cache-control"] = "private, no-store"
        if request.state.visitor != known:
            response.set_cookie(VISITOR, request.state.visitor, YEAR)
    return response


async def _explain(_: Request, error: Exception) -> Response:
    assert isinstance(error, TwodoorsError)
    return PlainTextResponse(error.detail, error.status, {"cache-control": "no-store"})


def _doors(request: Request) -> AsyncClient:
    doors: AsyncClient = request.app.state.doors
    return doors


def _product(key: str) -> Product:
    if key not in PRODUCTS:
        raise HTTPException(404, "The shop does not sell that.")
    return PRODUCTS[key]


def _render(request: Request, template: str, **values: object) -> Response:
    shared = {
        "products": PRODUCTS,
        "shopper": unquote(request.cookies.get(SHOPPER, "")),
        "service_url": request.app.state.service_url,
    }
    return _templates.TemplateResponse(request, template, shared | values)


def create_app(service_url: str | None = None, api_key: str | None = None) -> FastAPI:
    url = service_url or os.environ.get("TWODOORS_URL") or "http://127.0.0.1:8000"

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with AsyncClient(url, api_key) as app.state.doors:
            yield

    app = FastAPI(lifespan=lifespan, openapi_url=None, exception_handlers={TwodoorsError: _explain})
    app.state.service_url = url
    app.middleware("http")(_know_the_visitor)
    app.include_router(pages)
    app.mount("/static", StaticFiles(directory=_HERE / "static"))
    return app

"""The console: pages for the people who answer complaints, and the page that describes the API.

They are rendered on the server and run no script. `app.py` asks `login.py` who is calling before
any of them runs.
"""

from fastapi import APIRouter, Depends, Request, Response

from askonce.server.console import actions, login, pages, reference, trial
from askonce.server.console.rendering import page
from askonce.server.errors import status_and_message

router = APIRouter(include_in_schema=False, dependencies=[Depends(login.refuse_forgeries)])
for part in (login, pages, trial, actions, reference):
    router.include_router(part.router)


def has_page(path: str) -> bool:
    """Whether this path is for people, and so shows its errors as a page."""
    return path in ("/", "/console", "/docs") or path.startswith("/console/")


def takes_login(path: str) -> bool:
    """Whether a login may stand in for a key here. It never does for the proxy or the API."""
    return has_page(path) or path == "/openapi.json"


def error_page(request: Request, error: Exception) -> Response:
    status, message = status_and_message(error)
    if status == 401:
        return login.form(request)
    return page(request, "error.html", status, status=status, message=message)

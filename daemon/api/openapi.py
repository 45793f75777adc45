"""The OpenAPI document, made from the routes that are being served and their models."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from daemon import __version__
from daemon.api.routing import Request, Route
from daemon.api.server import Server
from daemon.api.topic import Topic
from daemon.base.wire import Model


class Problem(Model):
    code: str
    message: str


class Error(Model):
    error: Problem


def document(routes: Iterable[Route]) -> dict[str, Any]:
    routes = sorted(routes, key=lambda route: (route.path, route.method))
    used = (model for route in routes for model in (Error, route.body, route.reply))
    models = dict.fromkeys(model for model in used if model is not None)
    references, schemas = models_json_schema(
        [(model, "validation") for model in models], ref_template="#/components/schemas/{model}"
    )

    def content(model: type[BaseModel] | None) -> dict[str, Any]:
        schema = references[model, "validation"] if model else None
        return {"content": {"application/json": {"schema": schema}}} if schema else {}

    paths: dict[str, dict[str, Any]] = {}
    for route in routes:
        operation: dict[str, Any] = {
            "summary": route.summary,
            "security": [] if route.access == "nobody" else [{route.access: []}],
            "parameters": _parameters(route),
            "responses": {
                str(route.status): {"description": "Done", **content(route.reply)},
                "default": {"description": "Refused", **content(Error)},
            },
        }
        if route.body:
            operation["requestBody"] = {"required": True, **content(route.body)}
        paths.setdefault(route.path, {})[route.method.lower()] = operation
    bearer = {"type": "http", "scheme": "bearer"}
    return {
        "openapi": "3.1.0",
        "info": {"title": "nightdesk", "version": __version__},
        "paths": paths,
        "components": {
            "schemas": schemas["$defs"],
            "securitySchemes": {
                "owner": {**bearer, "description": "owner.token"},
                "agent": {**bearer, "description": "agent.token, a named token, or owner.token"},
            },
        },
    }


def _parameters(route: Route) -> list[dict[str, Any]]:
    places = [(name, "path") for name in route.pattern.groupindex]
    places += [(name, "query") for name in route.query]
    return [
        {"name": name, "in": place, "required": place == "path", "schema": {"type": "string"}}
        for name, place in places
    ]


@dataclass(frozen=True, kw_only=True)
class OpenApiTopic(Topic):
    server: Server

    def routes(self) -> list[Route]:
        return [Route("GET", "/openapi.json", self._get, access="agent", summary="This document")]

    async def _get(self, _: Request) -> dict[str, Any]:
        return document(self.server.routes())

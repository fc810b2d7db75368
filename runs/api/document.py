"""The API as a whole, and its OpenAPI document."""

from typing import Any

from django.http import Http404
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationError
from ninja.openapi.schema import OpenAPISchema
from ninja.operation import Operation

from runs.api import problems
from runs.api.authentication import Token
from runs.api.limits import LimitedParser
from runs.api.operations import router

_TEXT = {"type": "string"}
_PROBLEM = {
    "type": "object",
    "description": "RFC 9457 problem details.",
    "required": ["type", "title", "status", "code", "detail"],
    "properties": {
        "type": _TEXT,
        "title": _TEXT,
        "status": {"type": "integer"},
        "code": {"type": "string", "enum": [code for code, _ in problems.CODES.values()]},
        "detail": _TEXT,
        "errors": {
            "type": "array",
            "items": {"type": "object", "properties": {"where": _TEXT, "detail": _TEXT}},
        },
    },
}
_ONLY_WITH_A_BODY = {409, 415}


class Api(NinjaAPI):
    def set_default_exception_handlers(self) -> None:
        for kind in (Exception, Http404, HttpError, ValidationError):
            self.add_exception_handler(kind, problems.respond)

    def get_openapi_operation_id(self, operation: Operation) -> str:
        return operation.view_func.__name__

    def get_openapi_schema(self, **options: Any) -> OpenAPISchema:
        document = super().get_openapi_schema(**options)
        document["components"]["schemas"]["Problem"] = _PROBLEM
        content = {problems.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
        for methods in document["paths"].values():
            for method, operation in methods.items():
                operation["responses"] |= {
                    status: {"description": meaning, "content": content}
                    for status, (_, meaning) in problems.CODES.items()
                    if status != 405 and (method == "post" or status not in _ONLY_WITH_A_BODY)
                }
        return document


api = Api(
    title="Runs Console",
    version="1",
    urls_namespace="runsconsole:api",
    docs_url=None,  # ninja's viewer loads its scripts from a CDN
    auth=Token(),
    parser=LimitedParser(),
    default_router=router,
)

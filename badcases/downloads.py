from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from badcases.cases import export_lines
from badcases.models import RegressionSet


def set_download(regression_set: RegressionSet) -> StreamingHttpResponse:
    name = slugify(regression_set.name, allow_unicode=True) or "regression-set"
    disposition = content_disposition_header(as_attachment=True, filename=f"{name}.jsonl")
    return StreamingHttpResponse(
        export_lines(regression_set),
        content_type="application/jsonl; charset=utf-8",
        headers={"Content-Disposition": disposition},
    )

from django.urls import include, path

from dashboards.views import (
    assets,
    cases,
    issues,
    overview,
    prices,
    projects,
    sessions,
    trace,
    traces,
)

_in_project = [
    path("", overview.overview, name="overview"),
    path("/issues", issues.issue_list, name="issues"),
    path("/issues/<int:pk>", issues.issue_page, name="issue"),
    path("/traces", traces.trace_list, name="traces"),
    path("/traces/<int:pk>", trace.trace_page, name="trace"),
    path("/traces/<int:pk>/waterfall", trace.waterfall, name="trace-waterfall"),
    path("/traces/<int:pk>/steps/<int:index>", trace.step, name="trace-step"),
    path("/traces/<int:pk>/steps/<int:index>/raw", trace.raw_span, name="trace-raw"),
    path("/traces/<int:pk>/messages", trace.messages, name="trace-messages"),
    path("/traces/<int:pk>/case", cases.create, name="case-create"),
    path("/session", sessions.session_page, name="session"),
    path("/cases", cases.case_list, name="cases"),
    path("/cases/<int:pk>", cases.case_page, name="case"),
    path("/cases/<int:pk>/repro", cases.download_repro, name="case-repro"),
    path("/cases/<int:pk>/delete", cases.delete, name="case-delete"),
    path("/cases/<int:pk>/sets", cases.change_sets, name="case-sets"),
    path("/sets", cases.set_list, name="sets"),
    path("/sets/<int:pk>", cases.set_page, name="set"),
    path("/sets/<int:pk>/export", cases.export_set, name="set-export"),
    path("/settings", projects.project_settings, name="settings"),
    path("/prices", prices.price_list, name="prices"),
    path("/prices/<int:pk>/delete", prices.delete, name="price-delete"),
    path("/keys", projects.create_key, name="key-create"),
    path("/keys/<int:pk>/revoke", projects.revoke_key, name="key-revoke"),
    path("/replay", projects.replay_set_aside, name="inbox-replay"),
    path("/first-trace", projects.await_first_trace, name="first-trace"),
]

urlpatterns = [
    path("p/<int:project_id>", include(_in_project)),
    path("projects/new", projects.create_project, name="project-create"),
    path("assets/plotly-<str:version>.js", assets.plotly_script, name="plotly"),
]

from django.urls import path

from badcases import api

urlpatterns = [
    path("api/v1/cases", api.CasesView.as_view()),
    path("api/v1/cases/<int:id>", api.CaseView.as_view()),
    path("api/v1/cases/<int:id>/repro", api.ReproView.as_view()),
    path("api/v1/sets", api.SetsView.as_view()),
    path("api/v1/sets/<int:id>/cases", api.SetCasesView.as_view()),
    path("api/v1/sets/<int:id>/export", api.SetExportView.as_view()),
]

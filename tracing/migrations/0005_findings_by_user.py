from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tracing", "0004_uncompressed_columns"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="finding",
            index=models.Index(
                condition=models.Q(("issue__isnull", False)),
                fields=["issue", "user", "started_ms", "counted", "slice_id"],
                name="finding_user",
            ),
        ),
    ]

"""Publishing the report, and linking to it from Prefect's UI."""

from prefect import get_run_logger, task
from prefect.artifacts import create_link_artifact
from prefect.cache_policies import NO_CACHE

from peakflow.checking.result import CheckResult
from peakflow.lake.location import Lake
from peakflow.report.metrics import metrics_text
from peakflow.report.publish import LATEST, METRICS, publish_page


@task(name="publish report", cache_policy=NO_CACHE)
def publish_report(lake: Lake, check: CheckResult | None = None) -> str:
    url = publish_page(lake, check)
    get_run_logger().info("the report is at %s", url)
    # A browser follows neither file: nor s3: links from a web page, so the address is also there to copy.
    where = f"This report, and the newest:\n\n    {url}\n    {lake.url}/{LATEST}"
    create_link_artifact(url.replace(" ", "%20"), link_text="Report", key="report", description=where)
    return url


@task(name="publish metrics", cache_policy=NO_CACHE)
def publish_metrics(lake: Lake, check: CheckResult) -> None:
    lake.write(METRICS, metrics_text(check))

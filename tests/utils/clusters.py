"""Local Dask and Spark clusters, configured for many queries on a few rows each."""

import os
from contextlib import contextmanager
from functools import cache
from unittest import mock

# Disables the monitoring and rebalancing that an idle cluster would run during the other tests.
DASK_CONFIG = {
    "distributed.admin.system-monitor.interval": "1h",
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.tick.limit": "1h",
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.scheduler.work-stealing": False,
    "distributed.worker.profile.enabled": False,
    "distributed.diagnostics.computations.max-history": 0,
}
# On a few rows, JIT compilation, code generation and query optimization dominate Spark's time.
JVM_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC -Xms1g"
UNOPTIMIZED_PLAN_CONFIG = {
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.constraintPropagation.enabled": "false",
}


@contextmanager
def start_dask_client():
    """Start a cluster of worker processes, so that every task and result is pickled."""
    import dask
    import distributed

    options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": None}
    with (
        dask.config.set(DASK_CONFIG),
        distributed.LocalCluster(host="127.0.0.1", dashboard_address=None, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@contextmanager
def start_spark_session(warehouse_directory):
    """Start a local Spark session with two threads."""
    from py4j.java_gateway import JVMView
    from pyspark.sql import SparkSession

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    options = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": JVM_OPTIONS,
        "spark.buffer.pageSize": "1m",
        "spark.python.sql.dataFrameDebugging.enabled": "false",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.ui.explainMode": "simple",
        "spark.sql.warehouse.dir": str(warehouse_directory),
    }
    builder = SparkSession.builder.master("local[2]").config(map=options | UNOPTIMIZED_PLAN_CONFIG)
    # PySpark looks up the same JVM classes again for every expression, so cache the lookup.
    with (
        builder.getOrCreate() as session,
        mock.patch.object(JVMView, "__getattr__", cache(JVMView.__getattr__)),
    ):
        session.sparkContext.setLogLevel("OFF")
        yield session


@contextmanager
def use_default_plan_config(session):
    """Restore Spark's default query optimization and code generation within the block."""
    for key in UNOPTIMIZED_PLAN_CONFIG:
        session.conf.unset(key)
    yield
    for key, value in UNOPTIMIZED_PLAN_CONFIG.items():
        session.conf.set(key, value)

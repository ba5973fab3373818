"""Local sessions of the query engines. Each is a context manager, and imports its library."""

import os

_SPARK_CONFIG = {
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "ERROR",
}


def create_duckdb_connection():
    import duckdb

    connection = duckdb.connect()
    connection.sql("SET enable_progress_bar = false")
    return connection


def create_dask_client():
    from distributed import Client

    return Client(host="127.0.0.1", n_workers=2, threads_per_worker=1, dashboard_address=None)


def create_spark_session():
    from pyspark.sql import SparkSession

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    return SparkSession.builder.master("local[2]").config(map=_SPARK_CONFIG).getOrCreate()

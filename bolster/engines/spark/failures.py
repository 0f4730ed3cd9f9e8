"""What goes wrong on Spark, as the errors that DuckDB's engine gives for the same."""

import re
from collections.abc import Callable

from bolster.engines.unavailable import ClusterLost, Missing
from bolster.errors import (
    BolsterError,
    EngineError,
    Exhausted,
    InvalidInput,
    Overflow,
    Unrepresentable,
)


class TooMuchAtOnce(Exhausted):
    """A result is more than Spark's driver may hold."""


_LOST = (
    r"StatusCode\.(UNAVAILABLE|DEADLINE_EXCEEDED|UNAUTHENTICATED|UNIMPLEMENTED|CANCELLED)"
    r"|RETRIES_EXCEEDED|INVALID_HANDLE|NO_ACTIVE_SESSION|RESPONSE_ALREADY_RECEIVED"
    r"|closed channel|Channel closed|stopped SparkContext|SparkContext (was|has been) shut ?down"
    r"|Master removed our application|All masters are unresponsive|ExecutorLostFailure"
)
_OVERFLOW = "ARITHMETIC_OVERFLOW|NUMERIC_VALUE_OUT_OF_RANGE|CAST_OVERFLOW|DECIMAL_PRECISION"
CHECK_CLUSTER = "Check that the cluster is up, and spark.url in bolster.toml."


def explained(error: Exception, concealed: Callable[[str], str]) -> BolsterError:
    message = str(error).partition("\n\nJVM stacktrace:")[0]
    message = re.sub(r"\bs3a\w*://", "s3://", message)
    condition = next(iter(re.findall(r"^\W?\[([A-Z_.]+)\]", message)), "")
    # Before it is cut, which could leave a part of a secret.
    told = concealed(re.sub(r"^\W?\[[A-Z_.]+\] ", "", message.strip()))
    detail = re.sub(r"\s*SQLSTATE.*", "", told.partition("\n")[0])
    detail = re.split(r"\. (?:If necessary|Use |You |Correct|Please)", detail)[0].rstrip(". ")[:500]
    if condition == "USER_RAISED_EXCEPTION":
        if detail.endswith("which XML cannot"):
            return Unrepresentable(detail, "Ask for another format.")
        return EngineError(detail)
    if re.match(_OVERFLOW, condition) or re.search('CAST_INVALID.*to "(DECIMAL|BIGINT)', message):
        cause = f"A number has more digits than exact arithmetic holds ({detail})"
        return Overflow(cause, "Cast it with xsd:double().")
    if condition == "INVALID_PARAMETER_VALUE.PATTERN":
        return InvalidInput(f"A regular expression is not valid: {detail}", "Correct the pattern.")
    if condition in ("PATH_NOT_FOUND", "FAILED_READ_FILE.FILE_NOT_EXIST"):
        remedy = "Check that all of Spark's machines see spark.shared and spark.staging."
        # Only on this machine's storage is it noticed that a staged file has gone.
        cause = "Spark misses a file" if "s3://" in message else "No such file on Spark"
        return EngineError(f"{cause}: {detail}", remedy)
    if "S3AFileSystem" in message and "not found" in message:
        remedy = (
            "Set spark.jars.packages to org.apache.hadoop:hadoop-aws, in Spark's Hadoop version."
        )
        return Missing("Spark has no driver for S3", remedy)
    if "spark.driver.maxResultSize" in message:
        remedy = "Ask for less, or set spark.staging in bolster.toml."
        return TooMuchAtOnce("The result is more than Spark's driver may hold", remedy)
    if re.search("OutOfMemoryError|UNABLE_TO_ACQUIRE_MEMORY", message):
        remedy = "Raise spark.executor.memory, or in local mode spark.driver.memory."
        return Exhausted("Spark is out of memory", remedy)
    if re.search(_LOST, message) and not re.match("(?!RETRIES|INVALID_H|NO_ACT|RESP).", condition):
        if "UNAUTHENTICATED" in message:
            return ClusterLost("Spark refused the token", "Correct spark.url in bolster.toml.")
        return ClusterLost("Spark cannot be reached, or was lost during the query", CHECK_CLUSTER)
    return EngineError(f"Spark: {detail}")

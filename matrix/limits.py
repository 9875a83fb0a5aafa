"""Sizes past which input is refused. docs/limits.md lists them."""

MIB = 1024 * 1024

MATRIX_FILE_BYTES = 1 * MIB
CASE_FILE_BYTES = 512 * MIB
CASES_PER_SUITE = 1_000_000
LOG_LINE_BYTES = 32 * MIB
REPLAYED = 300  # requests of a log, by default
LABELS = 10_000  # in a file of labelled examples
FIELD_CHARS = 16 * MIB  # one cell of a table
COLUMNS = 1_000
HEADER_LINES = 20  # a table's header is among its first rows
PATTERN_CHARS = 10_000  # with counted repeats written out
CHECK_SECONDS = 1.0
NESTING = 64
YAML_ALIAS_GROWTH = 100
YAML_ALIAS_BYTES = 128 * MIB
RUNS = 100
REFERENCE_RUNS = 20  # of one suite; the latest are kept
SERVED_MODELS = 20  # names kept in the manifest for one target
WORKERS = 512
RESPONSE_BYTES = 16 * MIB
ERROR_CHARS = 300

"""The file formats: delimited text, Parquet and workbooks."""

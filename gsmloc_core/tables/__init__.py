"""Scan tables as files: CSV and its relatives, Parquet and spreadsheets."""

"""Read records from the files that users have: JSON, CSV, TSV, mail, mbox and Maildir."""

from streamnb.readers.batch import Batch
from streamnb.readers.files import list_files
from streamnb.readers.options import ReadOptions
from streamnb.readers.reading import read

__all__ = ["Batch", "ReadOptions", "list_files", "read"]

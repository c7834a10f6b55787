"""Read records from the files that users have: JSON, CSV, TSV, mail, mbox and Maildir."""

from streamnb.readers.batch import Batch
from streamnb.readers.dispatch import read
from streamnb.readers.files import list_files
from streamnb.readers.read_options import ReadOptions

__all__ = ["Batch", "ReadOptions", "list_files", "read"]

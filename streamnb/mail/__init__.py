"""From the bytes of a mail to a document: MIME, headers, charsets, HTML and marks. No I/O."""

"""Tables as people save them: delimited text, or an Excel workbook."""

"""Read a mail's HTML as a browser would show it, on a desktop screen and with scripts off.

`tokens` cuts the source into text and tags, `elements` says what each distinct tag means, `tree` nests
them, `cascade` applies the style sheets, and `layout` tells the text that is seen from the text that is
hidden. A ready-made HTML5 parser would take time that grows with the square of the nesting, which the
sender chooses, and cannot be stopped halfway.
"""

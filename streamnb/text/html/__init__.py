"""Read a mail's HTML as a mail program would show it.

No tree is built: an HTML5 parser takes time that grows with the square of the nesting, which the sender
chooses. `tokens` cuts the source into text and tags, `styles` says how each distinct tag looks, and
`layout` follows the open elements to tell the text that is seen from the text that is hidden.
"""

"""Read a mail's HTML as a browser would show it, on a desktop screen and with scripts off.

`tokens` cuts the source into text and tags, `elements` says what each distinct tag means, `tree` nests
them, `cascade` applies the style sheets, and `layout` tells the text that is seen from the text that is
hidden. The ready-made HTML5 parsers cannot be given a budget, and a sender can make them take many
times the time and memory: `benchmarks.html_parsers` measures that.
"""

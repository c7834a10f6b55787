"""The row of integers in which Python tells the kernels what a tag is and how it is styled."""

(
    NAME,  # a hash
    FLAGS,
    USUAL_DISPLAY,  # what the element is without any style
    # One column for each CSS property that can hide text. Zero always stands for "not set".
    DISPLAY,
    VISIBILITY,
    CONTENT_HIDDEN,
    FADE,  # 100 less the opacity in percent
    FILTER_FADE,
    ANIMATED,
    FONT,  # 1 more than the size in hundredths of a pixel or, if negative, in percent of the parent's
    COLOUR,
    FILL,  # a colour that overrides COLOUR
    LINK_COLOUR,  # of the body alone
    SHADOW,
    BACKGROUND,
    IMAGE,
    IMAGE_IN_TEXT,
    CLIPS_X,
    CLIPS_Y,
    NO_WIDTH,
    NO_MAX_WIDTH,
    MIN_WIDTH,
    NO_HEIGHT,
    NO_MAX_HEIGHT,
    MIN_HEIGHT,
    PADDED_BELOW,
    POSITION,
    FLOATS,
    LEFT,  # These seven are in pixels.
    RIGHT,
    TOP,
    BOTTOM,
    MARGIN_LEFT,
    MARGIN_TOP,
    INDENT,  # odd, so that a zero that is set differs from none
    CLIPPED,
    CLIPPED_BY_PATH,
    TRANSFORMED_AWAY,
    SCALED_AWAY,
    COLUMNS,
) = range(40)
STRENGTHS = COLUMNS
"""A tag's row goes on from here with how strongly its `style` attribute has set each column."""

# FLAGS: the groups of elements that the HTML standard's rules for nesting speak of.
(
    END_TAG,
    VOID,
    SPECIAL,  # The end tag of an inline element does not close it.
    SCOPE,  # No end tag but its own or a table's closes it.
    ENDS_PARAGRAPH,
    PARAGRAPH,
    ITEM,
    TERM,
    KEEPS_ITEM,  # A list item inside it does not end one outside.
    LIST,
    HEADING,
    FORMATTING,  # It is opened again if another tag closed it.
    UNNESTED,  # It ends an open element of its own name.
    BUTTON,
    FORM,
    TABLE,
    SECTION,
    ROW,
    CELL,
    TABLE_PART,
    TEMPLATE,
    METADATA,
    ROOT,
    IGNORED,
    ENDS_SVG,
    BREAK,
    FOLDED,  # a `details` that is not open
    SUMMARY,
    QUOTE,
    STYLED,  # It has an attribute that bears on its style.
) = (1 << bit for bit in range(30))

NONE, INLINE, INLINE_BLOCK, BLOCK, FLEX, TABLE_BOX, TABLE_CELL, CONTENTS, AS_PARENT = range(1, 10)  # DISPLAY
YES, NO = 1, 2  # VISIBILITY and SHADOW
RELATIVE, ABSOLUTE, FIXED = 1, 2, 3  # POSITION
FONT_UNIT = 100
USUAL_FONT = 16 * FONT_UNIT

# A colour is 0xAARRGGBB, where AA is 1 more than its opacity in percent, or one of these.
UNKNOWN, CURRENT, LINK, BODY_COLOUR = -1, -2, -3, -4
OPAQUE = 101 << 24

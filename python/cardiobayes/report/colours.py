"""Colours that stay distinct under colour blindness.

The scales sample viridis, plasma, YlGnBu and YlOrRd, which change steadily in lightness.
The single colours are Okabe and Ito's.
"""

TIME = "#440154 #472d7b #3b528b #2c728e #21918c #28ae80 #5ec962 #addc30 #fde725"
SPEED = "#0d0887 #4c02a1 #7e03a8 #aa2395 #cc4778 #e66c5c #f89540 #fdc527 #f0f921"
SPREAD = "#ffffd9 #edf8b1 #c6e9b4 #7ecdbb #40b5c4 #1d90c0 #225da8 #243392 #081d58"
PROBABILITY = "#ffffcc #ffeda0 #fed976 #feb24c #fd8c3c #fc4d2a #e2191c #bb0026 #800026"

BLUE, ORANGE, GREEN, VERMILION = "#0072b2", "#e69f00", "#009e73", "#d55e00"
CHAINS = (BLUE, ORANGE, GREEN, "#cc79a7", "#56b4e9", VERMILION)
INK, GREY, PALE, WHITE = "#1c2430", "#c4c8ce", "#e1e4e9", "#ffffff"

// The fixed parts of a flame graph. The script reads names only from the boxes' text, and writes
// them only as text.
#pragma once

extern const char cm_svg_style[], cm_svg_controls[], cm_svg_script[];

"""The largest inputs that radiopipe accepts. Anything past these is refused before memory is allocated."""

MAX_FRAME_VOXELS = 2**30  # one volume: 1024 x 1024 x 1024
MAX_IMAGE_VOXELS = 2**33  # all frames of a series together
MAX_FRAMES = 10_000
MAX_GREY_LEVELS = 4_096
MAX_ROWS = 200_000
MAX_COLUMNS = 100_000
MAX_CELLS = 200_000_000

"""The loop that harvesters' tutorial shows, with the model run on the buffer itself."""

import sys

from harvesters.core import Harvester
from outlet import Outlet

BUFFERS = 256  # As many as inspectd takes, so that a stall of the host costs both alike. The default is 3.


def main(model: str, address: str, producer: str) -> None:
    outlet = Outlet(model, address)
    with Harvester() as harvester:
        harvester.add_file(producer)
        harvester.update()
        with harvester.create() as acquirer:
            acquirer.num_buffers = BUFFERS
            acquirer.start()
            while True:
                with acquirer.fetch() as buffer:
                    image = buffer.payload.components[0]
                    pixels = image.data.reshape(image.height, image.width)
                    outlet.send(buffer.module.frame_id, buffer.timestamp_ns / 1e9, pixels)


if __name__ == "__main__":
    main(*sys.argv[1:])

# Run with: edgekit run site.yaml. Every key is described in docs/site-file.md.
site: hillside
device: barn-1
state_dir: state
mqtt: {host: localhost, port: 1883}
cameras:
  parlour:
    # 8-bit video gives visits but no degrees. docs/stations/udder.md lists the sources that do.
    source: rtsp://camera.example/stream
    model: udder.ekb
    station: {kind: udder}

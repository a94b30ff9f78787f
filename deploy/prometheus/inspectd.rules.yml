groups:
  - name: inspectd
    rules:
      - alert: InspectdDown
        expr: up{job="inspectd"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "inspectd on {{ $labels.instance }} does not answer, so nothing is being inspected."

      - alert: InspectdCameraDown
        expr: >
          inspectd_camera_up == 0
          unless ignoring (state) inspectd_station_state{state="finished"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.station }} has no source. `inspectd status` says why."

      # Counts gaps and not frames, since a crash or an unplug hides how many frames it cost.
      - alert: InspectdFramesMissed
        expr: increase(inspectd_gaps_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.station }} has missed frames in the last 5 minutes."

      # A triggered camera that is waiting has an empty queue, and is healthy.
      - alert: InspectdStalled
        expr: >
          (
            min_over_time(inspectd_queue_bytes[3m]) > 0
            and sum without (verdict) (increase(inspectd_frames_inspected_total[3m])) == 0
          )
          or sum without (reason) (
            increase(inspectd_station_restarts_total{reason=~"station_stalled|station_crashed|source_hung"}[10m])
          ) > 2.5
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.station }} makes no progress, or keeps hanging or crashing."

      - alert: InspectdNotInspectable
        expr: >
          sum without (verdict) (rate(inspectd_frames_inspected_total{verdict="not_inspectable"}[5m]))
          / sum without (verdict) (rate(inspectd_frames_inspected_total[5m])) > 0.1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.station }} cannot judge {{ $value | humanizePercentage }} of its frames."

      - alert: InspectdCpuInPlaceOfCuda
        expr: inspectd_cuda_fallback == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.station }} runs on the CPU although its host has a GPU. The log names the fix."

      - alert: InspectdDiskFilling
        expr: inspectd_disk_free_bytes < 1024^3
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has under 1 GiB free for its state folder."

      - alert: InspectdEvidenceShed
        expr: >
          inspectd_disk_full == 1
          or sum without (station, reason) (increase(inspectd_evidence_shed_total{reason!="off"}[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} reports defects without their evidence."

      - alert: InspectdJournalDown
        expr: inspectd_journal_up == 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write its journal, and its stations are paused."

      - alert: InspectdReloadRefused
        expr: inspectd_config_ok == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its configuration file, and runs on the old one."

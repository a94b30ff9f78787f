rule_files: [../../deploy/prometheus/inspectd.rules.yml]
evaluation_interval: 1m

tests:
  - name: a triggered camera that waits, and a source that has finished, raise nothing
    interval: 1m
    input_series:
      - {series: 'up{job="inspectd"}', values: 1x20}
      - {series: 'inspectd_camera_up{station="waits"}', values: 1x20}
      - {series: 'inspectd_queue_bytes{station="waits"}', values: 0x20}
      - {series: 'inspectd_frames_inspected_total{station="waits",verdict="pass"}', values: 7x20}
      - {series: 'inspectd_frames_inspected_total{station="waits",verdict="not_inspectable"}', values: 0x20}
      - {series: 'inspectd_gaps_total{station="waits"}', values: 2x20}
      - {series: 'inspectd_cuda_fallback{station="waits"}', values: 0x20}
      - {series: 'inspectd_camera_up{station="done"}', values: 0x20}
      - {series: 'inspectd_station_state{station="done",state="finished"}', values: 1x20}
      - {series: 'inspectd_queue_bytes{station="busy"}', values: 9000x20}
      - {series: 'inspectd_frames_inspected_total{station="busy",verdict="pass"}', values: 0+95x20}
      - {series: 'inspectd_frames_inspected_total{station="busy",verdict="not_inspectable"}', values: 0+5x20}
      - {series: 'inspectd_evidence_shed_total{station="busy",reason="off"}', values: 0+5x20}
      - {series: inspectd_disk_free_bytes, values: 5000000000x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}

  - name: each fault of a station raises its alert
    interval: 1m
    input_series:
      - {series: 'inspectd_camera_up{station="unplugged"}', values: 1x4 0x15}
      - {series: 'inspectd_station_state{station="unplugged",state="finished"}', values: 0x20}
      - {series: 'inspectd_gaps_total{station="lossy"}', values: 0x7 1x12}
      - {series: 'inspectd_queue_bytes{station="stuck"}', values: 9000x20}
      - {series: 'inspectd_frames_inspected_total{station="stuck",verdict="pass"}', values: 50x20}
      - {series: 'inspectd_station_restarts_total{station="hangs",reason="source_hung"}', values: 0+1x20}
      - {series: 'inspectd_frames_inspected_total{station="dark",verdict="pass"}', values: 0+30x20}
      - {series: 'inspectd_frames_inspected_total{station="dark",verdict="not_inspectable"}', values: 0+10x20}
      - {series: 'inspectd_cuda_fallback{station="slow"}', values: 1x20}
    promql_expr_test:
      - expr: count by (alertname, station) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="InspectdCameraDown",station="unplugged"}', value: 1}
          - {labels: '{alertname="InspectdFramesMissed",station="lossy"}', value: 1}
          - {labels: '{alertname="InspectdStalled",station="stuck"}', value: 1}
          - {labels: '{alertname="InspectdStalled",station="hangs"}', value: 1}
          - {labels: '{alertname="InspectdNotInspectable",station="dark"}', value: 1}
          - {labels: '{alertname="InspectdCpuInPlaceOfCuda",station="slow"}', value: 1}
      - {expr: 'ALERTS{alertname="InspectdFramesMissed"}', eval_time: 20m, exp_samples: []}
    alert_rule_test:
      - alertname: InspectdNotInspectable
        eval_time: 10m
        exp_alerts:
          - exp_labels: {station: dark, severity: warning}
            exp_annotations: {summary: dark cannot judge 25% of its frames.}

  - name: each fault of the daemon raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="inspectd",instance="dead"}', values: 0x20}
      - {series: 'inspectd_disk_free_bytes{instance="filling"}', values: 500000000x20}
      - {series: 'inspectd_disk_full{instance="full"}', values: 1x20}
      - {series: 'inspectd_evidence_shed_total{instance="slow",station="a",reason="backlog"}', values: 0+1x20}
      - {series: 'inspectd_journal_up{instance="paused"}', values: 0x20}
      - {series: 'inspectd_config_ok{instance="typo"}', values: 0x20}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="InspectdDown",instance="dead"}', value: 1}
          - {labels: '{alertname="InspectdDiskFilling",instance="filling"}', value: 1}
          - {labels: '{alertname="InspectdEvidenceShed",instance="full"}', value: 1}
          - {labels: '{alertname="InspectdEvidenceShed",instance="slow"}', value: 1}
          - {labels: '{alertname="InspectdJournalDown",instance="paused"}', value: 1}
          - {labels: '{alertname="InspectdReloadRefused",instance="typo"}', value: 1}

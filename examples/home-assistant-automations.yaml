# For Home Assistant's automations.yaml. See docs/home-assistant.md.
- alias: The kitchen light follows the phone
  mode: queued
  triggers:
    # A restart of gsmloc or of the broker passes through `unavailable`, and must switch nothing.
    - trigger: state
      entity_id: sensor.phone_room
      not_from: unavailable
      to: kitchen
      id: turn_on
    - trigger: state
      entity_id: sensor.phone_room
      from: kitchen
      not_to: [unavailable, unknown]
      id: turn_off
  actions:
    - action: light.{{ trigger.id }}
      target: { entity_id: light.kitchen }

-- For each campaign: the users who clicked, those who bought within a day of their first click,
-- and what they spent in that day. The campaign is no column, and comes from the JSON.
WITH first_clicks AS (
    SELECT rest #>> '{props,campaign}' AS campaign, user_id, min(at) AS at
    FROM funnel_events
    WHERE event = 'click'
    GROUP BY 1, 2
)
SELECT
    click.campaign,
    count(DISTINCT click.user_id) AS clicked,
    count(DISTINCT purchase.user_id) AS purchased,
    coalesce(sum(purchase.amount), 0.00) AS revenue
FROM first_clicks click
LEFT JOIN funnel_events purchase
    ON purchase.event = 'purchase'
    AND purchase.user_id = click.user_id
    AND purchase.at > click.at
    AND purchase.at <= click.at + interval '24 hours'
GROUP BY 1
ORDER BY 1;
